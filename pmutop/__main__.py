from pmutop.cli import main

main()
