// Standard containers whose elements live in a pool.
#include <umf/ext/umf.hpp>

#include <iostream>
#include <list>
#include <vector>

int main() try {
    umfx::pool pool(umfx::provider::os());

    umfx::memory_resource resource(pool);
    std::pmr::list<int> primes({2, 3, 5, 7}, &resource);

    std::vector<double, umfx::allocator<double>> samples(1000, 0.5, pool);

    for (const void* element :
         {static_cast<void*>(&primes.back()), static_cast<void*>(&samples[999])}) {
        umf_memory_pool_handle_t found = nullptr;
        umfx::check(umfPoolByPtr(element, &found));
        if (found != pool.get()) {
            throw std::logic_error("an element lies in another pool");
        }
    }
    std::cout << "both containers keep their elements in the pool\n";
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
