#pragma once

#include <filesystem>

namespace fairlead::host {

/// The `mpirun` or daemon that started this process. Empty under another launcher.
std::filesystem::path launcher_program();

/// The host's launcher does not end until it has heard from every node, which over dead cables takes a quarter of an
/// hour or more. This leaves behind a process that ends this node's part of it, if it still runs in a few seconds.
/// Under another launcher it does nothing.
void end_launcher_soon();

}  // namespace fairlead::host
