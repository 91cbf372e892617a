// The part of MPI that the ranks use, in both of its binary forms, so that a build needs no MPI and runs with either.
// tests/programs/mpi_abi.cpp checks these declarations against the real headers.
#pragma once

#include <cstddef>

namespace rackgauge::mesh::mpi {

inline constexpr int kSuccess = 0;
inline constexpr int kThreadFunneled = 1;
// The larger of the two values of MPI_MAX_LIBRARY_VERSION_STRING.
inline constexpr size_t kLongestVersion = 8192;

// Open MPI from release 3.0 on. A handle is a pointer, and a predefined one is the address of the library's object.
struct OpenMpiAbi {
  using Handle = void*;
  struct Status {
    int source;
    int tag;
    int error;
    int cancelled;
    size_t count;
  };
  static constexpr int kAnySource = -1;
  static constexpr const char* kWorld = "ompi_mpi_comm_world";
  static constexpr const char* kByte = "ompi_mpi_byte";
  static constexpr const char* kErrorsReturn = "ompi_mpi_errors_return";
};

// MPICH from release 3.1 on, and the MPIs that keep its ABI. A handle is a number.
struct MpichAbi {
  using Handle = int;
  struct Status {
    int count_low;
    int count_high_and_cancelled;
    int source;
    int tag;
    int error;
  };
  static constexpr int kAnySource = -2;
  static constexpr Handle kWorld = 0x44000000;
  static constexpr Handle kByte = 0x4c00010d;
  static constexpr Handle kErrorsReturn = 0x54000001;
};

template <typename Abi>
struct Api {
  using Handle = typename Abi::Handle;
  using Status = typename Abi::Status;

  int (*MPI_Init_thread)(int* argc, char*** argv, int required, int* provided);
  int (*MPI_Comm_set_errhandler)(Handle communicator, Handle handler);
  int (*MPI_Comm_rank)(Handle communicator, int* rank);
  int (*MPI_Comm_size)(Handle communicator, int* size);
  int (*MPI_Isend)(const void* data, int count, Handle type, int to, int tag, Handle communicator, Handle* request);
  int (*MPI_Improbe)(int from, int tag, Handle communicator, int* found, Handle* message, Status* status);
  int (*MPI_Get_count)(const Status* status, Handle type, int* count);
  int (*MPI_Imrecv)(void* data, int count, Handle type, Handle* message, Handle* request);
  int (*MPI_Ibarrier)(Handle communicator, Handle* request);
  int (*MPI_Test)(Handle* request, int* done, Status* status);
  int (*MPI_Wait)(Handle* request, Status* status);
  int (*MPI_Finalize)();
  int (*MPI_Abort)(Handle communicator, int status);
};

using GetLibraryVersion = int (*)(char* version, int* length);

}  // namespace rackgauge::mesh::mpi
