// The whole C++ API.
#pragma once

#include "isobit/core.hpp"
#include "isobit/lut.hpp"
