#pragma once

#include <map>
#include <string>
#include <vector>

#include "explain/answer.h"

namespace fairlead::explain {

/// Where things go in the picture: up to two nodes side by side, each with its CPUs above their buses, and below them
/// the switches and pools between nodes.
struct Drawing {
  static constexpr double kBoxHeight = 24;
  static constexpr double kMargin = 24;

  struct Box {
    double x = 0;  ///< Of its middle.
    double y = 0;
    double width = 0;
    std::string text;
  };
  struct Frame {
    topology::NodeId node = 0;
    double left = 0;
    double right = 0;
  };

  std::map<topology::DeviceId, Box> boxes;
  std::vector<Frame> frames;
  double frames_top = 0;
  double frames_bottom = 0;
  double width = 0;
  double height = 0;
};

/// Everything lies below `top`.
Drawing lay_out(const topology::Graph& graph, const Answer& answer, double top);

}  // namespace fairlead::explain
