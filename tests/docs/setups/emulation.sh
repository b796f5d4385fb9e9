cp tools/stand_in/executor.h .
