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

    if (!pool.contains(&primes.back()) || !pool.contains(&samples.back())) {
        throw std::logic_error("an element lies in another pool");
    }
    std::cout << "both containers keep their elements in the pool\n";
    return 0;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
