#include "transport/elf_file.h"

#include <link.h>

#include <cstdint>
#include <cstring>
#include <fstream>

namespace fairlead {

std::optional<ElfFile> ElfFile::read(const std::string& path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const std::uint64_t bytes = file.tellg();
  const auto read_at = [&file](std::uint64_t offset, auto& record) {
    return file.seekg(static_cast<std::streamoff>(offset)).read(reinterpret_cast<char*>(&record), sizeof record).good();
  };
  ElfW(Ehdr) header{};
  if (!read_at(0, header) || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return std::nullopt;

  ElfFile elf{.native = header.e_ident[EI_CLASS] == (sizeof(void*) == 8 ? ELFCLASS64 : ELFCLASS32)};
  for (std::size_t index = 0; elf.native && !elf.cut_short && index < header.e_phnum; ++index) {
    ElfW(Phdr) segment{};
    elf.cut_short = !read_at(header.e_phoff + index * sizeof segment, segment) || segment.p_filesz > bytes ||
                    (segment.p_filesz > 0 && segment.p_offset > bytes - segment.p_filesz);
    elf.has_interpreter |= segment.p_type == PT_INTERP;
  }
  return elf;
}

}  // namespace fairlead
