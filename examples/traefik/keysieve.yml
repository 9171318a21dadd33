# For Traefik's file provider. forwardAuth cannot fail open: while keysieve is down, so is the route.
# Nor can it keep a token from the application, so this is for a keysieve without listen.token.
http:
  middlewares:
    keysieve:
      forwardAuth:
        address: http://127.0.0.1:8080/v1/gate
        # Forward none of the client's own headers, such as X-Original-URI.
        authRequestHeaders: [Accept]
        trustForwardHeader: false
        maxResponseBodySize: 4096
  routers:
    coupons:
      rule: PathPrefix(`/coupons`)
      middlewares: [keysieve]
      service: shop
  services:
    shop:
      loadBalancer:
        servers:
          - url: http://127.0.0.1:9000
