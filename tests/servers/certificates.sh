# shellcheck shell=bash disable=SC2154,SC2034 # processes.sh sets the shared variables

# A new CA, and a certificate from it for `localhost` alone. Sets $authority, $certificate and $key.
make_certificates() {
    local home
    home=$(server_home tls)
    authority=$home/ca.pem certificate=$home/server.pem key=$home/server.key
    local new=("${as_server_user[@]}" openssl req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256)
    (logged tls "$home" "${new[@]}" -subj "/CN=Test CA $(random_secret)" -keyout ca.key -out "$authority") ||
        failed_to_start tls
    (logged tls "$home" "${new[@]}" -subj /CN=localhost -keyout "$key" -out "$certificate" \
        -CA "$authority" -CAkey ca.key -addext subjectAltName=DNS:localhost \
        -addext basicConstraints=critical,CA:FALSE) || failed_to_start tls
}
