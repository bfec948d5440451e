# Every pin: a new release of anything is one new entry here.
default_kubernetes: 1.34.3

# conda-forge packages: one version, and a build and checksum for each platform.
conda:
  actionlint:
    version: 1.7.12
    linux-64: {build: h8bc977c_0, sha256: 1fff5ee0d83045ef90104ca83f52b4c44feb4ab2036fc7903fe9733f50721209}
  crane:
    version: 0.21.6
    linux-64: {build: hfc2019e_0, sha256: 9ea6c7b64f5599813539a0c28f8a1359efe8fc05ac32fdc30793e0d5927d6ae9}
  go:
    version: 1.26.3
    linux-64: {build: h1a1113d_0, sha256: 79ca91d63d14f0eb151a6e3e199b880e277e8485083f7001321b6c3178f877da}
  kubernetes-helm:
    version: 4.2.0
    linux-64: {build: h519d9b9_0, sha256: 3ffe57d53a8e727ac8c896efad0c2cd334bda2aa9d79332a0b63beccbbff693b}
  kustomize:
    version: 5.8.1
    linux-64: {build: ha8f183a_0, sha256: be2209a7226f840c39efa6a794706dbabcea5638fa4c31c658b513a95d3c8856}
  cni-plugins:
    version: 1.3.0
    linux-64: {build: ha8f183a_0, sha256: 0bc7985c802700112d0e6de90bebf300518a7bf68d2767b5654ce7f90bc98245}

# Debian drops a package's old revision at each point update, so these are apt version patterns.
debian:
  suite: trixie
  packages:
    cloud-init: "25.1.*"
    containerd: "1.7.*"
    docker-cli: "26.1.*"
    docker-registry: "2.8.*"
    docker.io: "26.1.*"
    e2fsprogs: "1.47.*"
    etcd-server: "3.5.*"
    grub-common: "2.12*"
    iptables: "1.8.*"
    linux-image-cloud-amd64: "6.12.*"
    ovmf: "2025.*"
    qemu-system-x86: "1:10.0.*"
    qemu-utils: "1:10.0.*"
    runc: "1.1.*"
    systemd: "257.*"

kubernetes:
  # The pinned kind cannot write kubeadm's configuration for a later release.
  newest_for_kind: "1.37"
  # The upstream node images. Each digest covers amd64 and arm64.
  kindest:
    1.31.14: sha256:6f86cf509dbb42767b6e79debc3f2c32e4ee01386f0489b3b2be24b0a55aac2b
    1.32.11: sha256:5fc52d52a7b9574015299724bd68f183702956aa4a2116ae75a63cb574b35af8
    1.33.7: sha256:d26ef333bdb2cbe9862a0f7c3803ecc7b4303d8cea8e814b481b09949d353040
    1.34.3: sha256:08497ee19eace7b4b5348db5c6a1591d7752b164530a36f855cb0f2bdcbadd48
    1.35.0: sha256:452d707d4862f52530247495d180205e029056831160e22870e37e3f6c1ac31f
    1.35.8: sha256:07b2536e30b803ed61d1677a79df6115f798ce64c80f9e22f6ed45afd09323c0
    1.36.4: sha256:099e049362a1526b2db71494e1947aae99bd16290d7c895f2b7ea312e3cbfaed
    1.37.0: sha256:a1ed56cfb0e7b93589bdf97c8cd566405a265939e3620fc4f5de89adff580ae5
  # conda-forge, amd64: the build, then the SHA-256 of kubernetes-server, -node and -client.
  packages:
    1.21.0: [h77c71de_1, e2ec8a5fd352ac49cc62236637e6f378ae4251c0c5523d9fc617a706b21a2ea5, 097e1fce3d012a85376c8637f2274522df1697ea167e7db7ee9987d6d77ab71f, 1cd436a12fbe02aefbbabab18e061dca43cf013c6b06526eccd6f9989861fbcd]
    1.21.2: [h77c71de_0, 2fa5773051e42b38df8ef9a20485ebbe5920e1ce3789e38568b7121766a13005, ae56d32808c3f3559629f88ad359a7814a04901822a91a0a41a2b97c3f513f01, f38bb2e2061fa431509cbe53d99ec182bec8a5a5a272876ba021d1891e3fd681]
    1.22.4: [h77c71de_0, 175d8d6309feb42d893defe95e38565c60719b857cf199026708d6910f9f423a, c188704a8c382313b014a9cc2ed315a517f6f55f18adbf215c34dfc2a947b5fa, ccf3d8d0bd007d3dbb2abfacf6faa96adea52bdc1eeda4d6dda4a4dc40efab24]
    1.23.5: [h77c71de_0, af97050fa4b80ca90e8b25f2ff99b069d4f2c9982421a52f256c871b667ed267, d3547492c55f455bafb2af1458eb218bd78e74f5475b4667028760b4a983710d, 0ca82e6da84a65f7dacccd0138ae6e95f6a675a037e1618b4a8f342b931bfdf0]
    1.23.6: [h77c71de_0, deaecd2b04e94991ce6a327d77f3de584e75df4266534a2714321ca26c3575aa, 1ff0f058dc3cb67b0db55fdd16e6ce885d744507fbb88f73f5fb67dcff734a39, 2c9616bc094e528802c4dd0fd4cd3516a8695c5c2335ed26d1fc6da671fd12c2]
    1.24.3: [h889fc20_0, f4cdd0e63210d630d5d5e1591039154c4f178c6543edb4d14e904298e3a6294d, 0e76f5b6d9ee2176fea188412091b6366cb4240c6754979cb65271b12fc0cace, 6614135bec4d21c1c8749774345b15cda1c3ec8bb0e54eed15880d674e21d067]
    1.25.3: [h449c3f6_0, 3b8410040ff355d871ce90bcbccc6fba8482d097411da99a73d7bfb7e13bf264, 9be6b6d2fc4fc90741e2efb12a7e3b60f3bb44e6c458ef6e6fe8824635020c87, b6baddbf7fe6e53e71cf8998d225fa8e6d187b60dc0e466d34fbfe876aec9a5c]
    1.29.4: [hca7a7c1_0, 5faca8d0481bde579f00d1fda0b4a97e0b33f36526a9ea1188a75a0fbfe381d3, 1b2c35e8f021cb8aa0f98c54456645bb42dd646ad32a060bf58ab0fb7942db6b, ca4a46621883ace084fc4ce3ccc36850f15f0e860b1e997f04aa88b3aeb664c9]
    1.30.3: [haa56f51_0, f56586392571c56af013cdf364167ae8dc7d7ab93acc06bab90d5133f62a60f6, f68ae0e802d5db2bdbdb46b512a7b64fcf3eac339c10330ce77e48ec2581595e, 88b0ac855600f255ae60a4c58a11ceee2258e520e3f9d2a90dead86ffe89f1a5]
    1.31.4: [h6d84b8b_0, ff4ff75dcfa1b8642d89129c31eca5b10898364553d1e4a8815766a5e8a636f8, 9e274292d2ea18eafc4901e1343a4efd36bb8ed441d2cdd24498a3ec4d421006, 88cc0f8eec6115f9139d5d30ebad3f3e1c67480bb327ace3e45e1853258b5a56]
    1.32.2: [h6d84b8b_0, bbed8b69ea99bac5f6c0319de9db88ba70c9de3bfecae2224e2b1b0c4ee24c43, f47bc0a3eb54bd87ba5738d12e16c98e11cd0fb1020e7e0b820fc4846e80b63e, 0ac5f836afda3a0f8e4ccd7c47fee001dba80f501e1a9957c2d7adc3835da08b]
    1.32.3: [h6d84b8b_0, 2eef4c59ad4505b7b42c3e5aff72bb62fffa1d1c58f8ed8c90a339ff5f58cf6d, 063ee1d817ee574d52bc037651c96b7dcb7c832fc228fb705bc52a88fec86786, 387729132844fb0c71fce73adeb1502a05d52b1ec94299d3794b7d842e96cc0c]
    1.33.4: [hc050d84_0, a961963d4f91b4763933e3ca79fe67572a9a3a3826b1dfea4e159d0aca2f4cb9, 9b18045f00f969cfd1691a7744bdd536e531c80b01178b73fadfc3fc181cb8aa, 70e226ee1a834aa3d9d7010cdeebc5f51f52b0c370fb34e62a8ff1c8b4af32a1]
    1.34.0: [h6950dcc_0, 4c17b091d4a19ee33caf4bb0a693f200acdef2509956cbdf400f7fce4b35852a, 464c7f3aa374e023cdb066b32e1715141a8c41c71a9c4c21e3a3e31199cda5cf, a6ea465425d8789a5210839c2ebfc1c8fbd6af5b99c786881229ca8b8d2e579e]
    1.34.3: [h6950dcc_0, 631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907, d1f62e267993e810823d9feecd9937b0295115d285a703e345630a9df4131c16, 1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e]

# The upstream pod images.
images:
  flannel: ghcr.io/flannel-io/flannel:v0.28.9@sha256:708a2c9c1cfbfe529d1dbb249cb7113af117f3ed26b5e3e4c8ee015e10555204
  flannel-cni-plugin: ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3@sha256:9fccdf677e6e26e76a4aa60da2113bab9852e8317287ba51b2c29778d2351345
  kube-router: docker.io/cloudnativelabs/kube-router:v2.11.1@sha256:64da9a538d29e13780e256ce3897a52932a68657793bef009063bbeb2762146a
  haproxy: docker.io/kindest/haproxy:v20251211-v0.29.0-alpha-100-g82a92c5d

# Calico's release manifests. A cluster gets the last release whose `since` it has reached.
calico:
  address: https://raw.githubusercontent.com/projectcalico/calico/{release}/manifests/{file}
  releases:
    v3.25.2:
      since: 1.23.0
      registry: docker.io
      calico.yaml: 67244318479625fc58bbd01653cf2b397ee0227d0cd143f2f4d55c7a96ce0945
      calico-vxlan.yaml: f03ff534ff5055f57e5876f238eac68b72435d3fb8fe8cf06597468b4f0736a2
      canal.yaml: e949104271ff3926f7fcf3048f258ebe5852c8ee1489f07f6372bed9f9beb604
    v3.28.5:
      since: 1.27.0
      registry: docker.io
      calico.yaml: 206678e7adb2e931bb97385300c408490635616f371941d68468207d6e0f9713
      calico-vxlan.yaml: 034b15449b896732fd65e30ec109fb469fa97b78d0d8b6986dac478f7a960629
      canal.yaml: f9061c2a1d969e076ad1284195cae930ced87bb5bf7bd74960755d9aa15416ef
    v3.30.7:
      since: 1.31.0
      registry: docker.io
      calico.yaml: ed105288f27c7ba4cae143bcaa3f6425f02d84fa94a4786cc8e3d371412c1a36
      calico-vxlan.yaml: f54d9437d0596895d217db6ad4966d861e5c052cd0f900888e9c5dc2f8b0e606
      canal.yaml: 3adf274f6cc9bca9a00ebaa7da5a24a4894f1af1006c206e57a2f0eadf89f715
    v3.31.7:
      since: 1.32.0
      registry: quay.io
      calico.yaml: d6d8a489a4ed8e5b8efd8b339047b496ca657b55ee2e3618e791507b0a853e8d
      calico-vxlan.yaml: 324475bc90d0fc6b432092b91a011190fdaed47823fcc936762ea58507c6a5a3
      canal.yaml: f3320f85a4ee78893ad2b60f223a76b4ecc9ba4b0bbdfb2d501f01d69a3fdefb
    v3.32.1:
      since: 1.36.0
      registry: quay.io
      calico.yaml: a1df919d9721cf667accdc3e72848911b0cb25cfab7d2478ad0c996302c95744
      calico-vxlan.yaml: c2ab4f9a4ecde01d66e6f040d6745cd7f174d5ded573164c809ffb9f40a9d566
      canal.yaml: aa58a7b245586a90d75d969b9184326f6218acea7e4951ce2931113cd8e91e39

# Cilium's Helm charts, chosen likewise. Each names its images by digest.
cilium:
  address: https://helm.cilium.io/cilium-{release}.tgz
  charts:
    1.18.12:
      since: 1.30.0
      sha256: 5923f9d9fcb11bc4692ad52353cc791b935d96e09ba0c535c5a8b88ea8a37572
    1.20.0:
      since: 1.34.0
      sha256: c5f013912360d1a334f44ef25f36da59ba3414cdb48f466ee12d0c4fdff27883

# Programs built from their Go modules.
#   sum           from `go mod download -json`; the module's own go.sum covers its libraries
#   programs      the name of each program, and its package
#   stamp, set    the variable that receives the version; further variables and their values
#   rename        files to rename first, for a module whose go.mod has another name
#   siblings      the version of the modules that its go.mod takes from its own repository
#   leave_out     for a file, a pattern of the blank imports (plug-ins) to drop
#   libraries_of  one workspace with this module, so that shared libraries are compiled once
go:
  toolchain: go1.26.8
  modules:
    kind:
      path: sigs.k8s.io/kind
      version: v0.33.0
      sum: h1:AjvDv3vOygb/VKLVQW87lfktIBzkxR8Ump9DjxC8+Lk=
      programs: {kind: .}
    # For `image build --containerd`. The default kindest/node has this one.
    containerd:
      path: github.com/containerd/containerd/v2
      version: v2.2.0
      sum: h1:K7TqcXy+LnFmZaui2DgHsnp2gAHhVNWYaHlx7HXfys8=
      programs:
        containerd: ./cmd/containerd
        containerd-shim-runc-v2: ./cmd/containerd-shim-runc-v2
        ctr: ./cmd/ctr
      stamp: version.Version
      tags: [no_btrfs, no_devmapper, no_zfs, no_tracing]
    # For `make rehearse`.
    docker:
      path: github.com/docker/docker
      version: v28.5.2+incompatible
      sum: h1:DBX0Y0zAjZbSrm1uzOkdr1onVghKaftjlSWt4AFexzM=
      rename: {vendor.mod: go.mod, vendor.sum: go.sum}
      programs: {dockerd: ./cmd/dockerd, docker-proxy: ./cmd/docker-proxy}
      set: {github.com/docker/docker/dockerversion.Version: 28.5.2}
    # A release that conda-forge lacks. Its kubeadm needs a newer etcd than Debian's.
    kubernetes:
      path: k8s.io/kubernetes
      version: v1.37.0
      sum: h1:TDSD+Izz9inqs7SmtJCAu7L5/DuYW9hAZ3GBdF6Ddkw=
      siblings: v0.37.0
      programs:
        kube-apiserver: ./cmd/kube-apiserver
        kube-controller-manager: ./cmd/kube-controller-manager
        kube-scheduler: ./cmd/kube-scheduler
        kube-proxy: ./cmd/kube-proxy
        kubelet: ./cmd/kubelet
        kubeadm: ./cmd/kubeadm
        kubectl: ./cmd/kubectl
        etcd: go.etcd.io/etcd/server/v3
      set:
        k8s.io/component-base/version.gitVersion: v1.37.0
        k8s.io/component-base/version.gitMajor: "1"
        k8s.io/component-base/version.gitMinor: "37"
        k8s.io/client-go/pkg/version.gitVersion: v1.37.0
    flannel:
      path: github.com/flannel-io/flannel
      version: v0.28.11
      sum: h1:dCnSILFQRGSXojILlQT9Th+9lefUNAL/znZXK9UDNOA=
      programs: {flanneld: ., install-conf: ./cmd/install_conf}
      stamp: pkg/version.Version
      # The udp back end needs a C compiler, and Tencent's needs a very large SDK.
      leave_out: {main.go: "/backend/(udp|tencentvpc)$"}
    flannel-cni-plugin:
      path: github.com/containernetworking/plugins
      version: v0.9.1
      sum: h1:FD1tADPls2EEi3flPc2OegIY1M9pUa9r2Quag7HMLV8=
      programs: {flannel: ./plugins/meta/flannel}
      stamp: pkg/utils/buildversion.BuildVersion
    kube-router:
      path: github.com/cloudnativelabs/kube-router/v2
      version: v2.1.0
      sum: h1:xWsptKtmZ44L+NjwFKoFAFlVdxCz8fka9A/eYJe95Ok=
      programs: {kube-router: ./cmd/kube-router}
      stamp: pkg/version.Version
      # Only its router, which is switched off, calls AWS, whose SDK is slow to compile.
      rewrite:
        pkg/controllers/routing/aws.go: |
          package routing
          func (*NetworkRoutingController) disableSourceDestinationCheck() {}
    crictl:
      path: sigs.k8s.io/cri-tools
      version: v1.34.0
      sum: h1:KqL9EJ+WgHtz1HR1exezm91n+o8O2uMLs/eHzHJHAWw=
      programs: {crictl: ./cmd/crictl}
      stamp: pkg/version.Version
      libraries_of: flannel
    coredns:
      path: github.com/coredns/coredns
      version: v1.13.2
      sum: h1:PPICLK9DBxPC2sGp/tbTL9B4JkyHHIIek9JeWNuIwUw=
      programs: {coredns: .}
      libraries_of: flannel
      leave_out:
        core/plugin/zplugin.go: "/plugin/(?!(bind|cache|errors|forward|health|hosts|kubernetes|loadbalance|log|loop|metrics|ready|reload|rewrite|template)$)"
