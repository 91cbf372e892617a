// Checks src/mesh/mpi/abi.h against the header of whichever MPI's compiler builds this. test_mesh_launch.py runs it.
#include <mpi.h>

#include <cstddef>
#include <type_traits>

#include "mesh/mpi/abi.h"

namespace mpi = rackgauge::mesh::mpi;

#ifdef OPEN_MPI
using Abi = mpi::OpenMpiAbi;
#else
using Abi = mpi::MpichAbi;
#endif

// Their type, with our handle and status in place of theirs.
template <typename Theirs>
struct Ours {
  using Type = Theirs;
};
template <typename Theirs>
struct Ours<Theirs*> {
  using Type = typename Ours<Theirs>::Type*;
};
template <typename Theirs>
struct Ours<const Theirs> {
  using Type = const typename Ours<Theirs>::Type;
};
template <typename Result, typename... Parameters>
struct Ours<Result(Parameters...)> {
  using Type = Result(typename Ours<Parameters>::Type...);
};

#define OUR_TYPE(Theirs, Mine) \
  template <>                  \
  struct Ours<Theirs> {        \
    using Type = Mine;         \
  }
OUR_TYPE(MPI_Status, Abi::Status);
#ifdef OPEN_MPI
OUR_TYPE(MPI_Comm, Abi::Handle);
OUR_TYPE(MPI_Datatype, Abi::Handle);
OUR_TYPE(MPI_Errhandler, Abi::Handle);
OUR_TYPE(MPI_Message, Abi::Handle);
OUR_TYPE(MPI_Request, Abi::Handle);
#endif

#define SAME_FUNCTION(name) static_assert(std::is_same_v<decltype(mpi::Api<Abi>::name), Ours<decltype(&name)>::Type>)
SAME_FUNCTION(MPI_Init_thread);
SAME_FUNCTION(MPI_Comm_set_errhandler);
SAME_FUNCTION(MPI_Comm_rank);
SAME_FUNCTION(MPI_Comm_size);
SAME_FUNCTION(MPI_Isend);
SAME_FUNCTION(MPI_Improbe);
SAME_FUNCTION(MPI_Get_count);
SAME_FUNCTION(MPI_Imrecv);
SAME_FUNCTION(MPI_Ibarrier);
SAME_FUNCTION(MPI_Test);
SAME_FUNCTION(MPI_Wait);
SAME_FUNCTION(MPI_Finalize);
SAME_FUNCTION(MPI_Abort);
static_assert(sizeof(mpi::Api<Abi>) == 13 * sizeof(void*), "a function is not checked");
static_assert(std::is_same_v<mpi::GetLibraryVersion, decltype(&MPI_Get_library_version)>);

static_assert(sizeof(Abi::Status) == sizeof(MPI_Status) && alignof(Abi::Status) == alignof(MPI_Status));
static_assert(offsetof(Abi::Status, source) == offsetof(MPI_Status, MPI_SOURCE));
static_assert(Abi::kAnySource == MPI_ANY_SOURCE && mpi::kSuccess == MPI_SUCCESS);
static_assert(mpi::kThreadFunneled == MPI_THREAD_FUNNELED && mpi::kLongestVersion >= MPI_MAX_LIBRARY_VERSION_STRING);

#ifdef OPEN_MPI
#include <dlfcn.h>
void* predefined(const char* name) { return dlsym(RTLD_DEFAULT, name); }
#else
int predefined(int number) { return number; }
#endif

int main() {
  return predefined(Abi::kWorld) == MPI_COMM_WORLD && predefined(Abi::kByte) == MPI_BYTE &&
                 predefined(Abi::kErrorsReturn) == MPI_ERRORS_RETURN
             ? 0
             : 1;
}
