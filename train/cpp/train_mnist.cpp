#include "loop.h"

int main(int count, char** arguments) { return run(Task::kMnist, {arguments, arguments + count}); }
