// Prints the dispatches of a capture, and writes a copy whose clocks are not zero.
#include <rackgauge/rgp.h>

#include <exception>
#include <iostream>

int main(int argc, char** argv) {
  namespace rgp = rackgauge::rgp;
  if (argc != 3) {
    std::cerr << "usage: rgp_dispatches CAPTURE COPY\n";
    return 2;
  }
  try {
    const rgp::Reader capture(argv[1]);
    for (const rgp::Dispatch& dispatch : capture.dispatches()) {
      if (dispatch.duration_ns) std::cout << *dispatch.duration_ns << " ns  " << dispatch.name << '\n';
    }
    if (rgp::Writer(capture).write(argv[2]).shader.source == rgp::ClockSource::kAssumed) {
      std::cerr << "the shader clock is a guess, so times are only relative\n";
    }
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
