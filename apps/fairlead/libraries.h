#pragma once

#include <string>
#include <vector>

#include "base/installation.h"

// Which of Fairlead's libraries suits a program. One serves all the MPIs of an ABI: "openmpi" or "mpich".

namespace fairlead::command {

struct Library {
  std::string abi;
  std::string path;
  /// In the names of what is built for it. The default MPI's is empty.
  std::string suffix;
};

/// The default MPI's, which need not exist, and then the others that do.
std::vector<Library> libraries_of(const Installation& installation);

/// "Open MPI" or "MPICH".
std::string title_of(const std::string& abi);

/// Empty unless the file is a program that itself links a known MPI.
std::string abi_linked_by(const std::string& path);

/// What the environment suggests; empty if nothing. Slurm and its like start programs of any MPI.
std::string abi_of_launcher();

}  // namespace fairlead::command
