#include "compat/tables.h"

#include <fmt/format.h>

namespace rackgauge::compat {
namespace {

std::string upper(std::string text) {
  for (char& letter : text) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  return text;
}

// Two decimals, unless those would show nothing.
std::string bandwidth(const Format& format, double ops_per_s, uint64_t size) {
  const double value = format.unit.of(ops_per_s, size);
  return fmt::format("{:.{}f}", value, value > 0 && value < 0.1 ? 6 : 2);
}

std::string times(std::initializer_list<double> microseconds, int width) {
  std::string text;
  for (const double time : microseconds) text += fmt::format(" {:<{}.2f}", time, width);
  return text;
}

std::string columns(const Format& format, const Row& row) {
  const bool perftest = format.tool == Tool::kPerftest;
  const std::string start =
      fmt::format(" {:<{}} {:<{}}", row.size, perftest ? 10 : 7, row.iterations, perftest ? 14 : 11);
  const std::string average = bandwidth(format, row.ops_per_s, row.size);
  const double mpps = row.mpps();
  switch (row.table) {
    case Table::kBandwidth:
      return start + fmt::format(" {:<{}} {:<{}} {:.6f}", bandwidth(format, row.peak_ops_per_s, row.size),
                                 perftest ? 18 : 16, average, perftest ? 20 : 19, mpps);
    case Table::kLatency:
      if (perftest)
        return start + times({row.min, row.max, row.median, row.mean, row.deviation, row.p99, row.p99_9}, 15);
      return start + times({row.min, row.max}, 10) + times({row.median}, 13) + times({row.mean}, 10) +
             times({row.deviation}, 12) + times({row.p99}, 8) + times({row.p99_9, row.p99_99, row.p99_999}, 10);
    case Table::kTimedLatency:
      return start + times({row.mean, row.ops_per_s}, perftest ? 17 : 10);
    case Table::kPipeline:
      return fmt::format(" {:<12.0f} {:<12.0f} {:<15} {:<14.6f}", row.ops_per_s, row.target_ops_per_s, average, mpps) +
             times({row.min, row.median, row.mean, row.p99, row.p99_9, row.p99_99, row.p99_999, row.max}, 12);
    case Table::kSequential:
    case Table::kSequentialUntimed:
      break;
  }
  std::string rates = start + fmt::format(" {:<12.2f} {:<15} {:<14.6f}", row.ops_per_s, average, mpps);
  if (row.table == Table::kSequentialUntimed) return rates;
  return rates + times({row.min, row.max, row.median, row.mean, row.p99, row.p99_9, row.p99_99, row.p99_999}, 12);
}

std::string titles(const Format& format, Table table) {
  const bool perftest = format.tool == Tool::kPerftest;
  const std::string_view unit = format.unit.name;
  const std::string ub_rates = fmt::format("BW_avg[{}iB/s]   MsgRate[Mpps]", unit.front());
  switch (table) {
    case Table::kBandwidth:
      return perftest ? fmt::format(
                            " #bytes     #iterations    BW peak[{0}/sec]    BW average[{0}/sec]   MsgRate[Mpps]", unit)
                      : fmt::format(" bytes   iterations  BW peak[{0}/sec]  BW average[{0}/sec]  MsgRate[Mpps]", unit);
    case Table::kLatency:
      return perftest ? " #bytes #iterations    t_min[usec]    t_max[usec]  t_typical[usec]    t_avg[usec]    "
                        "t_stdev[usec]   "
                        "99% percentile[usec]   99.9% percentile[usec] "
                      : " bytes   iterations  t_min[us]  t_max[us]  t_median[us]  t_avg[us]  t_stdev[us]  99%[us]  "
                        "99.9%[us]  "
                        "99.99%[us]  99.999%[us]";
    case Table::kTimedLatency:
      return perftest ? " #bytes        #iterations       t_avg[usec]    tps average"
                      : " bytes   iterations  t_avg[us]  pps";
    case Table::kPipeline:
      return " actual_QPS   target_QPS   " + ub_rates +
             "  t_min[us]    t_median[us] t_avg[us]    P99[us]      P99.9[us]    P99.99[us]   P99.999[us]  Pmax[us]";
    case Table::kSequential:
    case Table::kSequentialUntimed:
      break;
  }
  std::string text = " bytes   iterations  QPS_actual   " + ub_rates;
  if (table == Table::kSequentialUntimed) return text;
  return text +
         "  t_min[us]    t_max[us]    t_median[us] t_avg[us]    99%[us]      99.9%[us]    99.99%[us]   99.999%[us]";
}

}  // namespace

std::string rule_line() { return std::string(87, '-') + '\n'; }

std::string gpu_lines(const LinkFacts& link) {
  const memory::Location gpu = own_memory_in(link);
  if (!gpu.is_gpu()) return {};
  const auto fact = [&](std::string_view name) { return link_fact(link, name).value_or(""); };
  // "0000:3b:00.0" gives "3b:00".
  const std::string pci = fact("gpu_pci");
  const std::string bus_and_device = pci.substr(pci.find(':') + 1, sizeof "3b:00" - 1);
  const std::string bytes = fact("gpu_buffer_bytes");
  const std::string address = fact("gpu_buffer_address");
  const std::string allocated = fmt::format("allocated {} bytes of GPU buffer at {}\n", bytes, address);
  if (gpu.kind == memory::Kind::kRocm) {
    return fmt::format("Using ROCm Device with ID: {}, Name: {}, PCI Bus ID: 0x{}\n{}", gpu.ordinal, fact("gpu_name"),
                       bus_and_device.substr(0, 2), allocated);
  }
  return fmt::format(
      "CUDA device {0}: PCIe address is {1}\n\nPicking device No. {0}\n[pid = {2}, dev = {0}] device name = [{3}]\n"
      "allocated GPU buffer of a {4} address at {5} for type CUDA_MEM_DEVICE\n{6}",
      gpu.ordinal, upper(bus_and_device), getpid(), fact("gpu_name"), bytes, address, allocated);
}

std::string preamble(const Format& format, std::string_view transport, const LinkFacts& link) {
  const bool perftest = format.tool == Tool::kPerftest;
  const std::string mode = upper(link_fact(link, "link_mode").value_or(std::string(transport)));
  return fmt::format(
      "{0}{1:20}{2}\n {3:<17}: {4:<12} {5:<15}: {6}\n {7:<17}: {8:<12} {9:<15}: {10}\n{0}", rule_line(), "",
      format.title, perftest ? "Number of qps" : "Number of jettys", format.queues, perftest ? "Device" : "Device name",
      link_fact(link, "device").value_or(std::string(transport)), perftest ? "Connection type" : "Trans mode",
      perftest || !link_fact(link, "link_mode") ? mode : "URMA_TM_" + mode, "Simulated", link.simulated ? "ON" : "OFF");
}

std::string heading_line(const Format& format, Table table) {
  return titles(format, table) + (format.has_cpu_util ? "    CPU_Util[%]\n" : "\n");
}

std::string row_line(const Format& format, const Row& row) {
  if (format.only == OutputFilter::kBandwidth) return fmt::format("{:f}\n", format.unit.of(row.ops_per_s, row.size));
  if (format.only == OutputFilter::kMessageRate) return fmt::format("{:f}\n", row.mpps());
  if (format.only == OutputFilter::kLatency) return fmt::format("{:f}\n", row.mean);
  std::string text = columns(format, row);
  text.erase(text.find_last_not_of(' ') + 1);
  if (format.has_cpu_util) text += fmt::format("\t    {:.2f}", row.cpu_util.value_or(0));
  return text + '\n';
}

}  // namespace rackgauge::compat
