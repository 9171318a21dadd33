# Not run: this was checked against Envoy's source. docs/gateways.md explains it.
static_resources:
  listeners:
    - address:
        socket_address: {address: 127.0.0.1, port_value: 8000}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: shop
                # Otherwise the client's address is whatever the visitor puts in X-Forwarded-For.
                # Behind a CDN or a load balancer, also set xff_num_trusted_hops.
                use_remote_address: true
                route_config:
                  virtual_hosts:
                    - name: shop
                      domains: ["*"]
                      routes:
                        - match: {prefix: /}
                          route: {cluster: shop}
                http_filters:
                  - name: envoy.filters.http.ext_authz
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ext_authz.v3.ExtAuthz
                      transport_api_version: V3
                      failure_mode_allow: true
                      # Do not add allowed_headers. Without it, no header of a visitor's can steer the gate.
                      http_service:
                        server_uri: {uri: "http://keysieve", cluster: keysieve, timeout: 0.1s}
                        path_prefix: /v1/gate
                        authorization_request:
                          headers_to_add:
                            # Put listen.token here. With a wrong one, every visitor gets a 401.
                            - {key: Authorization, value: Bearer TOKEN}
                            - {key: Keysieve-Client, value: "%DOWNSTREAM_REMOTE_ADDRESS_WITHOUT_PORT%"}
                            - {key: Keysieve-Timeout, value: 100ms}
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: keysieve
      type: STATIC
      connect_timeout: 0.1s
      # Leave a node alone after three failures, even if it is the last one. Requests then pass without waiting.
      outlier_detection:
        consecutive_5xx: 3
        interval: 1s
        base_ejection_time: 2s
        max_ejection_time: 10s
        max_ejection_percent: 100
      common_lb_config:
        healthy_panic_threshold: {value: 0}
      load_assignment:
        cluster_name: keysieve
        endpoints:
          - lb_endpoints:  # One for each node.
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 8080}
    - name: shop
      type: STATIC
      load_assignment:
        cluster_name: shop
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 9000}
