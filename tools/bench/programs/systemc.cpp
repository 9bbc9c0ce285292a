// bench_systemc PROCESSES EVENTS: what engine.c does, on SystemC's threads.
#define SC_INCLUDE_DYNAMIC_PROCESSES
#include <chrono>
#include <cstdio>
#include <string>
#include <systemc>
#include <vector>

#include "util/rng.h"

int sc_main(int, char **argv)
{
    const uint64_t count = std::stoull(argv[1]);
    const uint64_t waits = std::stoull(argv[2]) / count;
    std::vector<sc_core::sc_time> delays;

    // Made beforehand, so that SystemC does not pay for converting units.
    for (int ns = 1; ns <= 1024; ns++)
        delays.emplace_back(ns, sc_core::SC_NS);
    for (uint64_t i = 0; i < count; i++) {
        sc_core::sc_spawn([&delays, waits, i] {
            struct rng rng = {i};

            for (uint64_t turn = 0; turn < waits; turn++)
                sc_core::wait(delays[rng_next(&rng) % 1024]);
        });
    }

    const auto start = std::chrono::steady_clock::now();

    sc_core::sc_start();

    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;

    std::printf("%.0f\n", static_cast<double>(waits * count) / taken.count());
    return 0;
}
