// A test driver's books: calls, live objects, misuse and planned failures. control.h reads them.
// With TEST_DRIVER_STRICT_EXIT set, a process that exits with a live object or after a misuse
// ends with status 97, which checks programs that know nothing of the test driver.
#pragma once

namespace test_driver {

// Counts a call. Returns 0, or the result that the entry point must return without acting.
// `name` must be static text, such as __func__.
int enter(const char* name);

// Records and prints a call that a real driver forbids.
void misuse(const char* what);

// A member that counts its owner as a live object. `kind` must be static text.
class Counted {
public:
    explicit Counted(const char* kind);
    ~Counted();
    Counted(const Counted&) = delete;
    Counted& operator=(const Counted&) = delete;

private:
    const char* kind_;
};

} // namespace test_driver
