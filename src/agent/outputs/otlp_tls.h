#pragma once

#include "agent/outputs/curl.h"
#include "agent/outputs/otlp.h"

namespace rackgauge::agent {

// Makes the handle trust the CA's file alone, if there is one.
void use_ca(const Curl& curl, CURL* handle, const OtlpSettings& settings);

// Makes the handle show the client certificate, or none if there is none.
void use_client_certificate(const Curl& curl, CURL* handle, const OtlpSettings& settings);

// Throws a usage error for a file that a handshake could not use. It needs no collector, and sends nothing.
void check_tls_files(const Curl& curl, const OtlpSettings& settings);

}  // namespace rackgauge::agent
