#pragma once

#include <curl/curl.h>

#include <memory>

#include "base/error.h"
#include "base/shared_library.h"

namespace rackgauge::agent {

// Loaded only when it is wanted: with its TLS library it is larger than the rest of the agent.
struct Curl {
  template <typename Object>
  using Owner = std::unique_ptr<Object, void (*)(Object*)>;

  Owner<CURL> new_handle() const {
    Owner<CURL> handle(open(), close);
    if (!handle) throw Error("libcurl cannot start");
    set(handle.get(), CURLOPT_NOSIGNAL, 1L);
    return handle;
  }

  SharedLibrary file{"libcurl.so.4", "install libcurl4, or leave --otlp out"};
  decltype(&curl_easy_init) open = file.require("curl_easy_init");
  decltype(&curl_easy_cleanup) close = file.require("curl_easy_cleanup");
  decltype(&curl_easy_setopt) set = file.require("curl_easy_setopt");
  decltype(&curl_easy_perform) perform = file.require("curl_easy_perform");
  decltype(&curl_easy_getinfo) get = file.require("curl_easy_getinfo");
  decltype(&curl_easy_strerror) describe = file.require("curl_easy_strerror");
  decltype(&curl_slist_append) append = file.require("curl_slist_append");
  decltype(&curl_slist_free_all) free_list = file.require("curl_slist_free_all");
  decltype(&curl_url) open_url = file.require("curl_url");
  decltype(&curl_url_cleanup) close_url = file.require("curl_url_cleanup");
  decltype(&curl_url_set) set_url = file.require("curl_url_set");
  decltype(&curl_url_get) get_url = file.require("curl_url_get");
  decltype(&curl_free) free_text = file.require("curl_free");
};

}  // namespace rackgauge::agent
