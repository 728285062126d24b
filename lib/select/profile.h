#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "select/measurement.h"

namespace fairlead {

inline constexpr std::string_view kProfileSuffix = ".profile";

/// What `fairlead calibrate` measured on one kind of hardware.
struct Profile {
  std::string path;
  std::string fingerprint;
  std::array<std::vector<Measurement>, 2> measured;  ///< Off node, on node. A route's samples rise in size.
};

/// `hardware` goes in a comment, for people.
std::string profile_text(const Profile& profile, std::string_view hardware);
/// Throws Error if there is no such file, or it is not a whole profile of a known format.
Profile read_profile(const std::string& path);

/// The file that is `named`, or without a name every profile in `folders`, of which later ones win. The most trusted
/// comes first. What cannot be read becomes a warning.
std::vector<Profile> read_profiles(const std::string& named, const std::vector<std::string>& folders,
                                   std::vector<std::string>& warnings);

/// Null if none fits. Other hardware's profiles get a warning only if they were meant for this: by being `named`,
/// or by the name of their file.
const Profile* profile_for(const std::string& fingerprint, std::span<const Profile> profiles, const std::string& named,
                           std::vector<std::string>& warnings);

/// Both of those, for this machine. Its path is empty if there is none.
Profile local_profile(const std::string& named, const std::vector<std::string>& folders,
                      std::vector<std::string>& warnings);

/// Whether a quick measurement shows that thorough ones no longer hold: it has a route that they lack, or most of
/// some route's times are several times off.
bool contradicts(std::span<const Measurement> quick, std::span<const Measurement> thorough);

}  // namespace fairlead
