#pragma once

#include <uct/api/uct.h>

#include <cstddef>
#include <optional>
#include <string>

#include "devices.h"
#include "fairlead/transport.h"

// Changes to the configuration that UCX has read for one of our objects. The environment stays as it is.
namespace fairlead::ucx {

/// What the queues of an adapter's rail pin as it opens, with some to spare.
inline constexpr std::size_t kPinnedBytes = std::size_t{7} << 20;

/// `ulimit -l` in bytes, if there is a limit.
std::optional<std::size_t> pinning_limit();

void tune_domain(uct_md_config_t* config, const Device& device, const fairlead_job& job);
/// `segment` is the size of the largest packet, with UCX's header.
void tune_interface(uct_iface_config_t* config, const std::string& transport, std::size_t segment,
                    const fairlead_job& job);

}  // namespace fairlead::ucx
