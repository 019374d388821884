#include "weights/download.h"

#include <curl/curl.h>

#include <cstdlib>
#include <filesystem>
#include <memory>

#include "support/failure.h"
#include "support/interrupt.h"

namespace midframe::tool {
namespace {

// A build on a machine with no network should fail in good time, but a slow line should not.
constexpr long kConnectSeconds = 20;
constexpr long kStalledSeconds = 30;
constexpr long kMaxRedirects = 10;

struct Transfer {
  size_t max_bytes;
  ProgressBar* progress;
  Bytes body = {};
};

size_t receive(char* data, size_t size, size_t count, void* user) {
  auto& transfer = *static_cast<Transfer*>(user);
  const size_t bytes = size * count;
  if (bytes > transfer.max_bytes - transfer.body.size()) return 0;
  append(transfer.body, as_bytes({data, bytes}));
  transfer.progress->update(static_cast<double>(transfer.body.size()) / transfer.max_bytes);
  return bytes;
}

int should_abort(void* /*user*/, curl_off_t /*to_receive*/, curl_off_t /*received*/, curl_off_t /*to_send*/,
                 curl_off_t /*sent*/) {
  return was_interrupted() ? 1 : 0;
}

struct SessionCloser {
  void operator()(CURL* session) const { curl_easy_cleanup(session); }
};

// A packaged libcurl looks for certificates where it was installed, which may be on another machine.
void find_certificates(CURL* session) {
  char* own = nullptr;
  curl_easy_getinfo(session, CURLINFO_CAINFO, &own);
  if (own == nullptr) return;
  for (const char* bundle : std::initializer_list<const char*>{
           std::getenv("SSL_CERT_FILE"), own, "/etc/ssl/certs/ca-certificates.crt",
           "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (std::error_code error; bundle == nullptr || !std::filesystem::exists(bundle, error)) continue;
    curl_easy_setopt(session, CURLOPT_CAINFO, bundle);
    return;
  }
}

}  // namespace

Bytes download(const std::string& url, size_t max_bytes, ProgressBar& progress) {
  Transfer transfer{max_bytes, &progress};
  transfer.body.reserve(max_bytes);  // So that the callback cannot throw through libcurl.
  char detail[CURL_ERROR_SIZE] = {};
  const std::unique_ptr<CURL, SessionCloser> session(curl_easy_init());
  if (!session) fail("libcurl did not start");
  CURL* const handle = session.get();
  find_certificates(handle);
  curl_easy_setopt(handle, CURLOPT_URL, url.c_str());
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(handle, CURLOPT_MAXREDIRS, kMaxRedirects);
  curl_easy_setopt(handle, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(handle, CURLOPT_LOW_SPEED_TIME, kStalledSeconds);
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "midframe");
  curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, detail);
  curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(handle, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(handle, CURLOPT_XFERINFOFUNCTION, should_abort);
  curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);

  const CURLcode outcome = curl_easy_perform(handle);
  stop_if_interrupted();
  if (outcome == CURLE_WRITE_ERROR) fail("the server sent more than the expected ", max_bytes, " bytes");
  if (outcome != CURLE_OK) fail(detail[0] != '\0' ? detail : curl_easy_strerror(outcome));
  return std::move(transfer.body);
}

}  // namespace midframe::tool
