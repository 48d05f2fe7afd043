/** @file
 *  The whole interface for C++17, over the C API and with nothing more to link.
 *
 *  A constructor that fails throws `std::system_error`, and an allocation `std::bad_alloc`; the
 * text of either gives the cause. Every operation is as thread-safe as the C call behind it, but
 * one thread at a time may move, reset or release an owner. */
#ifndef UMFX_UMF_HPP
#define UMFX_UMF_HPP

#include <umf/ext/cpp/control.hpp>
#include <umf/ext/cpp/core.hpp>
#include <umf/ext/cpp/deferred.hpp>
#include <umf/ext/cpp/pools.hpp>
#include <umf/ext/cpp/providers.hpp>
#include <umf/ext/cpp/sharing.hpp>
#include <umf/ext/cpp/streams.hpp>

#endif
