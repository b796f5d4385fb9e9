# The audit of this build's GPU code, and the proof that it can fail. See docs/audit.md.

add_test(NAME Audit.Library COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/tools/dev/audit/audit.py
         $<TARGET_FILE:isobit_command> $<TARGET_FILE:isobit>)

list(JOIN ISOBIT_TARGETS "," targets)
add_test(NAME Audit.PlantedFaults COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_audit.py
         ${ISOBIT_VENDOR} ${targets} ${ISOBIT_GPU_COMMAND})
