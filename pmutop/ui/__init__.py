"""The full-screen monitor; the only user of Textual."""
