const int64_t count = 3, sequences = 2, rows = 7;
const int32_t tokens[] = {5, 6, 7}, offsets[] = {0, 2, 3}, slots[] = {9, 4}, accepted[] = {1, 1};
const uint8_t fresh[] = {1, 1};
const int64_t multipliers[] = {3, 5}, moduli[] = {rows}, row_offsets[] = {0};
const isobit_ngram_rule rule{.order = 2, .columns = 1, .multipliers = multipliers, .moduli = moduli,
                             .row_offsets = row_offsets, .combine = ISOBIT_NGRAM_XOR};
static int32_t history[256 * 3];
static uint8_t table[rows * 256], out[count * 256], faults[ISOBIT_NGRAM_FAULT_BYTES];
