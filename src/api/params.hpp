// What the files of the C boundary need for their params objects.
#pragma once

#include "api/lifecycle.hpp"
#include "core/params_calls.hpp"
