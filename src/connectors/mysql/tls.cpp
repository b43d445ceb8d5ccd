// The client library's own verification is skipped for loopback addresses, takes a self-signed certificate where the
// password exchange can vouch for it, and has no mode that checks the chain alone. So culvert checks by itself.
#include "connectors/mysql/tls.h"

#include <errmsg.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <cstdio>

namespace culvert::mysql {
namespace {

using Tls = sql::Endpoint::Tls;

/// The first members of the library's MARIADB_TLS. Its header, ma_tls.h, includes one that is not installed.
struct TlsHandle {
  void* data;
  void* transport;
  void* ssl;
};

template <Tls kMode>
int Verify(TlsHandle* tls, unsigned /*flags*/) {
  const auto* ssl = static_cast<SSL*>(tls->ssl);
  auto* connection = static_cast<MYSQL*>(SSL_get_app_data(ssl));
  X509* certificate = SSL_get0_peer_certificate(ssl);
  long status = certificate == nullptr ? X509_V_ERR_UNSPECIFIED : SSL_get_verify_result(ssl);
  if (status == X509_V_OK && kMode == Tls::kVerifyFull &&
      X509_check_host(certificate, connection->host, 0, 0, nullptr) != 1 &&
      X509_check_ip_asc(certificate, connection->host, 0) != 1) {
    status = X509_V_ERR_HOSTNAME_MISMATCH;
  }
  NET& net = connection->net;
  net.tls_verify_status = MARIADB_TLS_VERIFY_OK;
  if (status == X509_V_OK || kMode == Tls::kRequire) return 0;
  net.tls_verify_status = MARIADB_TLS_VERIFY_ERROR;
  net.last_errno = CR_SSL_CONNECTION_ERROR;
  std::snprintf(net.last_error, sizeof net.last_error, "the server's certificate is refused: %s",
                X509_verify_cert_error_string(status));
  return 1;
}

}  // namespace

void ConfigureTls(const sql::Endpoint& endpoint, MYSQL* connection) {
  const Tls mode = endpoint.tls.value_or(Tls::kPrefer);
  const my_bool tries = mode != Tls::kDisable ? 1 : 0;
  const my_bool demands = mode >= Tls::kRequire ? 1 : 0;
  mysql_optionsv(connection, MYSQL_OPT_SSL_ENFORCE, &tries);
  mysql_optionsv(connection, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &demands);
  if (mode == Tls::kDisable) return;
  for (const auto& [option, file] : {std::pair{MYSQL_OPT_SSL_CA, endpoint.ca_file},
                                     {MYSQL_OPT_SSL_CERT, endpoint.certificate_file},
                                     {MYSQL_OPT_SSL_KEY, endpoint.key_file}}) {
    if (!file.empty()) mysql_optionsv(connection, option, file.c_str());
  }
  // Told of no authorities, the library parses all of the machine's for each connection, under one lock.
  if (mode <= Tls::kRequire) mysql_optionsv(connection, MYSQL_OPT_SSL_CAPATH, "/dev/null");
  const auto verify = mode == Tls::kVerifyFull
                          ? Verify<Tls::kVerifyFull>
                          : (mode == Tls::kVerifyCa ? Verify<Tls::kVerifyCa> : Verify<Tls::kRequire>);
  mysql_optionsv(connection, MARIADB_OPT_TLS_VERIFICATION_CALLBACK, verify);
}

}  // namespace culvert::mysql
