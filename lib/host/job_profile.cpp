#include "host/job_profile.h"

#include <utility>

#include "base/error.h"
#include "base/installation.h"
#include "topology/fingerprint.h"

namespace fairlead::host {

Profile share_profile(const Settings& settings, const Circle& world, const Circle& node) {
  std::vector<std::string> warnings;
  std::vector<Profile> profiles;
  if (world.rank() == 0) {
    profiles = read_profiles(settings.profile, configuration_folders(Installation::find()), warnings);
    for (const std::string& warning : std::exchange(warnings, {})) warn(warning);
  }
  profiles.resize(world.roots(profiles.size()));
  if (profiles.empty()) return {};
  for (Profile& profile : profiles) {
    world.broadcast(profile.path);
    world.broadcast(profile.fingerprint);
    for (std::vector<Measurement>& measurements : profile.measured) world.broadcast(measurements);
  }

  std::string fingerprint = node.rank() == 0 ? topology::fingerprint() : "";
  node.broadcast(fingerprint);
  const Profile* fitting = profile_for(fingerprint, profiles, settings.profile, warnings);
  world.warn_once(std::move(warnings));
  Profile own = fitting != nullptr ? *fitting : Profile{};
  std::string of_first_node = fingerprint;
  world.broadcast(of_first_node);
  if (world.any(fingerprint != of_first_node)) own.measured[0].clear();
  return own;
}

}  // namespace fairlead::host
