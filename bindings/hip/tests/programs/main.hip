// One file to compile, since HIP's headers take most of the time.
#include "check.h"
#include "code.h"
#include "faults.h"
#include "memory.h"
#include "runtime.h"

int main(int count, char **arguments) {
  for (Scenario *scenario = Scenario::last; scenario && count > 1; scenario = scenario->previous) {
    if (!strcmp(scenario->name, arguments[1])) {
      scenario->run(arguments + 2);
      return 0;
    }
  }
  return 8;
}
