setup:
	mkdir -p configs && echo "$(ARCH)" > configs/etcd
