/* The whole C API. */
#ifndef ISOBIT_ISOBIT_H
#define ISOBIT_ISOBIT_H

#include "isobit/attention.h"
#include "isobit/core.h"
#include "isobit/describe.h"
#include "isobit/elementwise.h"
#include "isobit/gptq.h"
#include "isobit/linear.h"
#include "isobit/lut.h"
#include "isobit/matmul.h"
#include "isobit/memory.h"
#include "isobit/mhc.h"
#include "isobit/ngram.h"
#include "isobit/norm.h"
#include "isobit/quantize.h"
#include "isobit/rope.h"
#include "isobit/routing.h"
#include "isobit/sampling.h"
#include "isobit/state.h"
#include "isobit/tensor.h"

#endif /* ISOBIT_ISOBIT_H */
