//===- Driver.cpp - The CUDA driver, opened at run time -------------------===//

#include "swa/Runtime/Driver.h"

#include <dlfcn.h>
#include <unistd.h>

using namespace swa;
using namespace swa::cuda;

static Driver theDriver;
static pid_t opener;

template <typename... Args>
static Status resolve(void *library, Entry<Args...> &entry) {
  entry.function =
      reinterpret_cast<int (*)(Args...)>(dlsym(library, entry.symbol));
  if (entry.function)
    return {};
  return Status::error(std::string("the CUDA driver is too old: it has no ") +
                       entry.symbol);
}

static Status open() {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return Status::error(std::string("no CUDA driver: ") + dlerror());
#define SWA_RESOLVE(member, ...) SWA_TRY(resolve(library, theDriver.member));
  SWA_CUDA_FUNCTIONS(SWA_RESOLVE)
#undef SWA_RESOLVE
  opener = getpid();
  return theDriver.init(0);
}

Status cuda::openDriver() {
  static const Status status = open();
  return status;
}

const Driver &cuda::driver() { return theDriver; }

Status cuda::makeError(const char *symbol, int result) {
  const char *text = nullptr;
  theDriver.getErrorString.function(result, &text);
  return Status::error(
      std::string(symbol) + " failed with CUDA error " +
      std::to_string(result) + ": " + (text ? text : "unknown error") +
      (getpid() == opener
           ? ""
           : "; CUDA does not survive a fork, so spawn the process instead"));
}
