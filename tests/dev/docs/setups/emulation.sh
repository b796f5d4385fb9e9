cp tools/dev/stand_in/executor.h .
