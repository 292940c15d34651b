// A hot leaf with two callers, which give it work at 3 to 1.
#include <cstdlib>

namespace app {
template <class T> struct Grid {
    volatile T sum = 0;
    void leaf(long count) {
        for (long step = 0; step < count; step++) sum = sum + step;
        settle();  // a function that calls nothing has no frame of its own on Arm
    }
    void settle() {}
    void heavy(long count) { leaf(3 * count); }
    void light(long count) { leaf(count); }
};
}  // namespace app

int main(int, char **arguments) {
    app::Grid<long> grid;
    for (int round = atoi(arguments[1]); round > 0; round--) {
        grid.heavy(100003);
        grid.light(100003);
    }
}
