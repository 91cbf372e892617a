#include "agent/outputs/otlp.h"

#include <curl/curl.h>

#include <protozero/pbf_writer.hpp>

#include "agent/limits.h"
#include "base/safe_text.h"
#include "base/shared_library.h"
#include "base/version.h"

namespace rackgauge::agent {
namespace {

using protozero::pbf_writer;

// Field numbers of opentelemetry-proto, by message.
enum Request : uint32_t { kResourceMetrics = 1 };
enum ResourceMetrics : uint32_t { kResource = 1, kScopeMetrics = 2 };
enum Resource : uint32_t { kResourceAttributes = 1 };
enum KeyValue : uint32_t { kKey = 1, kValue = 2, kStringValue = 1 };
enum ScopeMetrics : uint32_t { kScope = 1, kMetrics = 2, kScopeName = 1, kScopeVersion = 2 };
enum Metric : uint32_t { kName = 1, kDescription = 2, kGauge = 5, kSum = 7 };
enum Sum : uint32_t { kPoints = 1, kTemporality = 2, kIsMonotonic = 3 };
enum Point : uint32_t { kStartTime = 2, kTime = 3, kAsDouble = 4, kPointAttributes = 7 };
constexpr int kCumulative = 2;

void add_attribute(pbf_writer& parent, uint32_t field, std::string_view key, std::string_view value) {
  pbf_writer pair(parent, field);
  pair.add_string(kKey, std::string(key));
  pbf_writer(pair, kValue).add_string(kStringValue, valid_utf8(value));
}

void add_sample(const sources::Sample& sample, Nanos boot_unix_ns, pbf_writer& scope) {
  const std::span<const sources::TimeSeries> series = sample.series();
  for (size_t index = 0; index < series.size();) {
    const sources::MetricFamily& family = series[index].family;
    const bool is_counter = family.type == MetricType::kCounter;
    pbf_writer metric(scope, kMetrics);
    metric.add_string(kName, std::string(family.name));
    metric.add_string(kDescription, family.help);
    pbf_writer data(metric, is_counter ? uint32_t{kSum} : uint32_t{kGauge});
    if (is_counter) data.add_enum(kTemporality, kCumulative);
    if (is_counter) data.add_bool(kIsMonotonic, true);
    for (; index < series.size() && series[index].family.name == family.name; ++index) {
      pbf_writer point(data, kPoints);
      if (is_counter) point.add_fixed64(kStartTime, boot_unix_ns);
      point.add_fixed64(kTime, sample.unix_ns);
      point.add_double(kAsDouble, sample.values[index]);
      for (const sources::Label& label : series[index].labels())
        add_attribute(point, kPointAttributes, label.name, label.value);
    }
  }
}

std::string encode(const SampleBatch& batch, const HostInfo& host, Nanos boot_unix_ns) {
  std::string bytes;
  pbf_writer request(bytes);
  {
    pbf_writer all(request, kResourceMetrics);
    {
      pbf_writer resource(all, kResource);
      add_attribute(resource, kResourceAttributes, "service.name", "rackgauge");
      add_attribute(resource, kResourceAttributes, "service.instance.id", host.name);
      add_attribute(resource, kResourceAttributes, "host.name", host.name);
    }
    pbf_writer metrics(all, kScopeMetrics);
    {
      pbf_writer scope(metrics, kScope);
      scope.add_string(kScopeName, "rackgauge");
      scope.add_string(kScopeVersion, std::string(kVersionText));
    }
    for (const auto& sample : batch) add_sample(*sample, boot_unix_ns, metrics);
  }
  return bytes;
}

// Loaded only when it is wanted: with its TLS library it is larger than the rest of the agent.
struct Curl {
  SharedLibrary file{"libcurl.so.4", "install libcurl4, or leave --otlp out"};
  decltype(&curl_easy_init) open = file.require("curl_easy_init");
  decltype(&curl_easy_cleanup) close = file.require("curl_easy_cleanup");
  decltype(&curl_easy_setopt) set = file.require("curl_easy_setopt");
  decltype(&curl_easy_perform) perform = file.require("curl_easy_perform");
  decltype(&curl_easy_getinfo) get = file.require("curl_easy_getinfo");
  decltype(&curl_easy_strerror) describe = file.require("curl_easy_strerror");
  decltype(&curl_slist_append) append = file.require("curl_slist_append");
  decltype(&curl_slist_free_all) free_list = file.require("curl_slist_free_all");
};

size_t discard(char* /*bytes*/, size_t size, size_t count, void* /*context*/) { return size * count; }

class Poster {
 public:
  Poster(const std::string& url, std::span<const std::string> headers) {
    if (!handle_) throw Error("libcurl cannot start");
    for (const char* header : {"Content-Type: application/x-protobuf", "Expect:"}) add_header(header);
    for (const std::string& header : headers) add_header(header.c_str());
    curl_.set(handle_.get(), CURLOPT_URL, url.c_str());
    curl_.set(handle_.get(), CURLOPT_HTTPHEADER, headers_.get());
    curl_.set(handle_.get(), CURLOPT_NOSIGNAL, 1L);
    curl_.set(handle_.get(), CURLOPT_TIMEOUT_MS, static_cast<long>(limits::kTimeout / kMillisecond));
    curl_.set(handle_.get(), CURLOPT_WRITEFUNCTION, discard);
  }

  ExportResult post(const std::string& body) const {
    curl_.set(handle_.get(), CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    curl_.set(handle_.get(), CURLOPT_POSTFIELDS, body.data());
    if (const CURLcode code = curl_.perform(handle_.get()); code != CURLE_OK) return {curl_.describe(code), 0};
    long status = 0;
    curl_off_t pause_s = 0;
    curl_.get(handle_.get(), CURLINFO_RESPONSE_CODE, &status);
    curl_.get(handle_.get(), CURLINFO_RETRY_AFTER, &pause_s);
    if (status / 100 == 2) return {};
    // OTLP's specification allows a retry only after these statuses.
    const bool may_retry = status == 429 || status == 502 || status == 503 || status == 504;
    return {fmt::format("the collector answers with status {}", status),
            may_retry ? std::optional(std::min<Nanos>(pause_s, kDay / kSecond) * kSecond) : std::nullopt};
  }

 private:
  void add_header(const char* header) { headers_.reset(curl_.append(headers_.release(), header)); }

  Curl curl_;
  std::unique_ptr<curl_slist, decltype(curl_.free_list)> headers_{nullptr, curl_.free_list};
  std::unique_ptr<CURL, decltype(curl_.close)> handle_{curl_.open(), curl_.close};
};

}  // namespace

ExportFunction export_to(const OtlpSettings& settings, const HostInfo& host) {
  std::string url = settings.url;
  const std::string lower = to_lower(url);
  if (!lower.starts_with("http://") && !lower.starts_with("https://"))
    throw usage_error(fmt::format("--otlp: '{}' is not a URL", url), "write it like http://localhost:4318");
  if (url.ends_with('/')) url.pop_back();
  if (url.find('/', url.find("//") + 2) == std::string::npos) url += "/v1/metrics";
  return [poster = std::make_shared<const Poster>(url, settings.headers), host,
          boot = unix_ns() - read_system_clock(CLOCK_BOOTTIME)](const SampleBatch& batch) {
    return poster->post(encode(batch, host, boot));
  };
}

}  // namespace rackgauge::agent
