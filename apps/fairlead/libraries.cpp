#include "libraries.h"

#include <link.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "default_abi.h"
#include "transport/elf_file.h"

namespace fairlead::command {
namespace {

namespace fs = std::filesystem;

/// The libraries that a whole ELF file of this process's kind names.
std::vector<std::string> needed_by(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const auto read_at = [&file](std::uint64_t offset, auto& record) {
    return file.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&record), sizeof record).good();
  };
  ElfW(Ehdr) header{};
  read_at(0, header);
  std::vector<ElfW(Phdr)> segments(header.e_phnum);
  for (std::size_t index = 0; index < segments.size(); ++index) {
    read_at(header.e_phoff + index * sizeof segments[0], segments[index]);
  }

  std::vector<std::uint64_t> names;
  std::uint64_t strings = 0;
  for (const ElfW(Phdr) & segment : segments) {
    ElfW(Dyn) entry{};
    for (std::uint64_t at = 0; segment.p_type == PT_DYNAMIC && at < segment.p_filesz; at += sizeof entry) {
      if (!read_at(segment.p_offset + at, entry) || entry.d_tag == DT_NULL) break;
      if (entry.d_tag == DT_NEEDED) names.push_back(entry.d_un.d_val);
      if (entry.d_tag == DT_STRTAB) strings = entry.d_un.d_ptr;
    }
  }

  std::vector<std::string> needed;
  for (const ElfW(Phdr) & segment : segments) {
    if (segment.p_type != PT_LOAD || strings - segment.p_vaddr >= segment.p_filesz) continue;
    for (const std::uint64_t name : names) {
      file.seekg(static_cast<std::streamoff>(segment.p_offset + strings - segment.p_vaddr + name));
      std::getline(file, needed.emplace_back(), '\0');
    }
  }
  return needed;
}

bool is_set(const char* variable) { return std::getenv(variable) != nullptr; }

}  // namespace

std::vector<Library> libraries_of(const Installation& installation) {
  std::vector<Library> libraries = {{kDefaultAbi, installation.library, ""}};
  for (const std::string abi : {"openmpi", "mpich"}) {
    const fs::path path = fs::path(installation.library).replace_filename("libfairlead-" + abi + ".so");
    std::error_code ignored;
    if (abi != kDefaultAbi && fs::exists(path, ignored)) libraries.push_back({abi, path, "-" + abi});
  }
  return libraries;
}

std::string title_of(const std::string& abi) { return abi == "mpich" ? "MPICH" : "Open MPI"; }

// The names vary with the language and the vendor, as in libmpi_mpifh and libmpifort, but the versions do not.
std::string abi_linked_by(const std::string& path) {
  const std::optional<ElfFile> elf = ElfFile::read(path);
  if (!elf || !elf->native || elf->cut_short) return "";
  for (const std::string& name : needed_by(path)) {
    if (name.starts_with("libmpi") && name.ends_with(".so.40")) return "openmpi";
    if (name.starts_with("libmpi") && name.ends_with(".so.12")) return "mpich";
  }
  return "";
}

std::string abi_of_launcher() {
  if (is_set("OMPI_COMM_WORLD_RANK")) return "openmpi";
  if (is_set("MPI_LOCALRANKID")) return "mpich";
  return "";
}

}  // namespace fairlead::command
