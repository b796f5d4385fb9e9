const int64_t rows = 4, capacity = 4, n_rs = 2, n_seqs = 1, head = 0;
const int32_t s_copy[] = {2, 3}, rs_z = -1;
static uint8_t states[rows * 16], gathered[16];
const std::vector<isobit_state_layer> layers{
    {.states = states, .rows = rows, .row_bytes = 16, .gathered = gathered, .gathered_rows = 1}};
// The CPU's memory is the host's, so nothing is uploaded.
const std::vector<uint8_t> uploaded_table = isobit::state_table(layers);
std::vector<uint8_t> plan(isobit::state_plan_bytes(capacity));
void *host_plan = plan.data(), *device_plan = plan.data();
const void* device_table = uploaded_table.data();
