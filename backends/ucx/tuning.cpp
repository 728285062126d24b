#include "tuning.h"

#include <sys/resource.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <string_view>

#include "base/text.h"
#include "library.h"

namespace fairlead::ucx {
namespace {

/// One of UCX's tables of options, such as those that start with UCX_TCP_.
class Options {
 public:
  Options(void* config, std::string_view prefix) : config_(config), prefix_(prefix) {}

  void require(const char* name, const std::string& value) const {
    check(set(name, value), concat("set ", prefix_, name, " to ", value));
  }

  /// For an option that not every release has.
  void attempt(const char* name, const std::string& value) const { set(name, value); }

  void prefer(const char* name, const std::string& value) const {
    if (!user_has_set(name)) set(name, value);
  }

  void follow(const char* name, const fairlead_job& job, const char* setting) const {
    if (const auto number = number_setting(job, setting)) require(name, concat(*number));
  }

 private:
  /// Releases differ in whether the name of a table's own option takes its prefix.
  ucs_status_t set(const char* name, const std::string& value) const {
    const ucs_status_t status = uct_config_modify(config_, concat(prefix_, name).c_str(), value.c_str());
    return status == UCS_ERR_NO_ELEM ? uct_config_modify(config_, name, value.c_str()) : status;
  }

  /// Tables inherit, so UCX_IB_X, UCX_RC_X and UCX_RC_VERBS_X all set one option.
  static bool user_has_set(const char* name) {
    const std::string ending = concat('_', name);
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string_view assignment = *entry;
      if (assignment.starts_with("UCX_") && assignment.substr(0, assignment.find('=')).ends_with(ending)) return true;
    }
    return false;
  }

  void* config_;
  std::string_view prefix_;
};

void tune_tcp(const Options& tcp, std::size_t segment) {
  tcp.require("CONN_NB", "y");
  tcp.require("MAX_CONN_RETRIES", "1");  // A second try would not pass the Gate. The engine makes its own.
  tcp.require("MAX_POLL", "16");         // With more, one progress could wait for events twice, unseen by the Gate.
  tcp.require("PUT_ENABLE", "y");
  tcp.require("TX_SEG_SIZE", concat(segment));
  tcp.require("RX_SEG_SIZE", concat(segment));
}

void tune_fabric(const Options& ib, const fairlead_job& job) {
  ib.follow("TRAFFIC_CLASS", job, "FAIRLEAD_TRAFFIC_CLASS");
  ib.follow("SL", job, "FAIRLEAD_SERVICE_LEVEL");
  if (const auto key = number_setting(job, "FAIRLEAD_PARTITION_KEY")) {
    constexpr unsigned kPartition = 0x7FFF;  // UCX refuses a key with the bit of full membership.
    std::array<char, 8> hexadecimal{};
    std::snprintf(hexadecimal.data(), hexadecimal.size(), "0x%x", *key & kPartition);
    ib.require("PKEY", hexadecimal.data());
  }
}

// UCX's own queues would pin some 60 MiB for each rail. kPinnedBytes follows from these.
constexpr int kConnectedReceives = 512;
constexpr int kDatagramReceives = 128;

void shorten_queues(const Options& ib, int receives) {
  ib.require("RX_QUEUE_LEN", concat(receives));
  ib.require("RX_BUFS_GROW", concat(receives + receives / 8));
  ib.require("TX_BUFS_GROW", concat(receives / 8));
  if (pinning_limit()) ib.require("ALLOC", "mmap");  // Huge pages would round each pool up.
}

void tune_connected(void* config, std::size_t segment) {
  const Options ib(config, "IB_"), rc(config, "RC_");
  shorten_queues(ib, kConnectedReceives);
  ib.require("SEG_SIZE", concat(segment));
  ib.require("TX_INLINE_RESP", "0");   // Or else it cannot read a few bytes.
  rc.require("RNR_RETRY_COUNT", "7");  // For ever: the peer may be computing.
  rc.prefer("FC_WND_SIZE", "128");
  // A send's buffer comes back only when a later send to that peer completes. If the pool cannot grow, none might.
  if (pinning_limit()) rc.require("TX_CQ_MODERATION", "0");
}

void tune_datagrams(void* config) {
  const Options ib(config, "IB_"), ud(config, "UD_");
  shorten_queues(ib, kDatagramReceives);
  // A peer answers only when it polls. Until then, try again at a steady and gentle pace.
  ud.require("TIMEOUT", "100000000s");
  ud.prefer("TIMER_TICK", "100ms");
  ud.prefer("TIMER_BACKOFF", "1");
  ud.prefer("ETH_DGID_CHECK", "n");  // It drops everything on soft-RoCE. The job's key does its work.
}

}  // namespace

std::optional<std::size_t> pinning_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return limit.rlim_cur;
}

void tune_domain(uct_md_config_t* config, const Device& device, const fairlead_job& job) {
  if (device.is_tcp()) return Options(config, "TCP_").require("AF_PRIO", device.ip.version == 4 ? "inet" : "inet6");
  const Options ib(config, "IB_");
  ib.follow("GID_INDEX", job, "FAIRLEAD_GID_INDEX");
  // The cache of older releases would leave withdrawn memory open to the adapter, and patch mmap for the whole process.
  ib.attempt("REG_METHODS", "direct");
}

void tune_interface(uct_iface_config_t* config, const std::string& transport, std::size_t segment,
                    const fairlead_job& job) {
  if (transport == "tcp") return tune_tcp(Options(config, "TCP_"), segment);
  tune_fabric(Options(config, "IB_"), job);
  if (transport.starts_with("rc")) {
    tune_connected(config, segment);
  } else {
    tune_datagrams(config);
  }
}

}  // namespace fairlead::ucx
