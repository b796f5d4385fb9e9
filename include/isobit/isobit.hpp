// The whole C++ API.
#pragma once

#include "isobit/attention.hpp"
#include "isobit/core.hpp"
#include "isobit/describe.hpp"
#include "isobit/elementwise.hpp"
#include "isobit/gptq.hpp"
#include "isobit/linear.hpp"
#include "isobit/lut.hpp"
#include "isobit/matmul.hpp"
#include "isobit/mhc.hpp"
#include "isobit/ngram.hpp"
#include "isobit/norm.hpp"
#include "isobit/quantize.hpp"
#include "isobit/rope.hpp"
#include "isobit/routing.hpp"
#include "isobit/sampling.hpp"
#include "isobit/state.hpp"
