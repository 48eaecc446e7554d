setup:
	mkdir -p configs bin
	for file in configs/etcd configs/nats-server bin/uv bin/tachometer-scraper; do echo "$(ARCH)" > $$file; done
