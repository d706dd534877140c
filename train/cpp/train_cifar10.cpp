#include "loop.h"

int main(int count, char** arguments) {
  return run(Task::kCifar10, {arguments, arguments + count});
}
