// How Fairlead gets into a process, and out again.

#include <dlfcn.h>

#include <cstdlib>
#include <exception>
#include <mutex>

#include "base/error.h"
#include "base/process.h"
#include "host/job.h"
#include "interpose/late_handlers.h"
#include "interpose/own.h"
#include "interpose/tables.h"
#include "interpose/timing.h"

namespace fairlead::interpose {
namespace {

/// For when the host cannot be asked. A process with no launcher counts too.
bool launcher_says_first_rank() { return rank_from_launcher().value_or("0") == "0"; }

/// Of Fairlead's libraries in this process.
bool is_first_library() {
  Dl_info first{};
  Dl_info own{};
  return dladdr(dlsym(RTLD_DEFAULT, "fairlead_maker_address"), &first) == 0 ||
         dladdr(reinterpret_cast<void*>(&launcher_says_first_rank), &own) == 0 || first.dli_fbase == own.dli_fbase;
}

int end_job(MPI_Comm, int, void* attribute, void*) noexcept {
  try {
    const std::unique_ptr<host::Job> job(static_cast<host::Job*>(attribute));
    switch_to(host_table());
    stop_observing();
    job->end();
  } catch (const std::exception& error) {
    fatal(concat("MPI_Finalize: ", error.what()));
  }
  return MPI_SUCCESS;
}

void start_job() {
  int rank = 0;
  api.Comm_rank(MPI_COMM_WORLD, &rank);
  set_speaker(rank);
  set_job_ender([] {
    report_early_end("an error in Fairlead");
    api.Abort(MPI_COMM_WORLD, EXIT_FAILURE);
  });

  auto job = std::make_unique<host::Job>();
  const Table table = runtime != nullptr ? running_table() : host_table();
  switch_to(job->observers() != nullptr ? observed(table, *job->observers()) : table);

  // MPI_Finalize destroys MPI_COMM_SELF's attributes in reverse order, so the program's own can still communicate.
  int key = MPI_KEYVAL_INVALID;
  const auto copy_nothing = [](MPI_Comm, int, void*, void*, void*, int* copied) { return *copied = 0, MPI_SUCCESS; };
  host::check(api.Comm_create_keyval(copy_nothing, end_job, &key, nullptr), "prepare for MPI_Finalize");
  host::check(api.Comm_set_attr(MPI_COMM_SELF, key, job.release()), "prepare for MPI_Finalize");
  api.Comm_free_keyval(&key);
}

int start_after(int host_result) noexcept {
  try {
    if (host_result == MPI_SUCCESS) start_job();
  } catch (const std::exception& error) {
    fatal(concat("MPI_Init: ", error.what()));
  }
  return host_result;
}

}  // namespace

void choose_first_table() {
  static std::once_flag once;
  std::call_once(once, [] {
    host::bind();
    const auto mismatch = host::find_mismatch();
    if (!mismatch) {
      LateHandlers::prepare();
      return switch_to(starting_table());
    }
    // `fairlead run` preloads every library where it cannot tell which MPI the program will load.
    if (void* fitting = host::find_fitting_library()) return switch_to(table_of_library(fitting));
    if (launcher_says_first_rank() && is_first_library()) warn(*mismatch);
    switch_to(host_table());
  });
}

// An observed job writes its report on the way here.
int own::Abort(MPI_Comm comm, int code) { return api.Abort(comm, code); }

int own::Init(int* argc, char*** argv) { return start_after(host::start_host(argc, argv)); }

int own::Init_thread(int* argc, char*** argv, int required, int* provided) {
  return start_after(host::start_host(argc, argv, required, provided));
}

int own::Session_init(MPI_Info info, MPI_Errhandler handler, MPI_Session* session) {
  host::has_sessions = true;
  if (runtime != nullptr && !runtime->lock.is_enabled()) runtime->lock.enable();
  return api.Session_init(info, handler, session);
}

}  // namespace fairlead::interpose
