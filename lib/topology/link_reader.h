#pragma once

#include <map>
#include <string>
#include <vector>

#include "topology/document.h"
#include "topology/link_type.h"

namespace fairlead::topology {

/// Reads the types of a description's links, from the catalogue and from the description's own kinds.
class LinkReader {
 public:
  /// Doubts about units go to `notes`.
  explicit LinkReader(std::vector<std::string>& notes);

  /// Takes a [link_kind.NAME] table.
  void define(const Value& kind);

  /// From the keys `type`, `bandwidth`, `latency` and `count`.
  LinkType read(const Value& link) const;

 private:
  LinkType named(const Value& type) const;
  void read_figures(const Value& table, LinkType& type) const;
  void note_doubt(const Value& value, std::string_view rate) const;

  std::vector<std::string>& notes_;
  std::map<std::string, std::string> spellings_;  ///< The catalogue's kinds, by each of their names.
  std::map<std::string, LinkType> own_;           ///< One unit of width of each.
};

}  // namespace fairlead::topology
