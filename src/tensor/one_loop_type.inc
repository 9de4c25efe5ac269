/* One step of each_loop_type.inc. */
#include LOOPS

#undef T
#undef W
#undef NAME
#undef KIND
