# One line for each thing in a lima.yaml that the stand-in refuses.

def need(holds; fault): if holds then empty else fault end;
def only(known): keys - known | .[] | "unknown field `\(.)`";
def is_size: type == "string" and test("^[0-9]+[KMGT]iB$");
def system_paths: ["/", "/bin", "/dev", "/etc", "/home", "/opt", "/sbin", "/tmp", "/usr", "/var"];

only([
  "vmType", "mountType", "images", "cpus", "memory", "disk", "mounts", "provision", "user", "ssh",
  "containerd", "hostResolver", "propagateProxyEnv", "env", "portForwards"
]),
(.. | strings | need(contains("{{") | not; "Lima would expand a template in: \(.)")),
need(.vmType == "qemu"; "field `vmType` must be qemu on Linux"),
need(.mountType | IN("9p", "virtiofs"); "field `mountType` must be 9p or virtiofs"),
need(.images[0].arch == "x86_64"; "field `images` has none for this architecture"),
need(.cpus | type == "number" and . > 0; "field `cpus` must be set"),
need(.memory | is_size; "field `memory` has an invalid value"),
need(.disk | is_size; "field `disk` has an invalid value"),
need(.user.name | test("^[a-z_][a-z0-9_-]*$"); "field `user.name` is no Linux user name"),
(.user.home as $home | .mounts[] |
  only(["location", "mountPoint", "writable", "9p"]),
  need(.location | startswith("/"); "a mount's `location` must be an absolute path"),
  need(.location | contains(",") | not; "QEMU would split \(.location) at its comma"),
  need(.mountPoint | test("^/[A-Za-z0-9._/-]*$"); "cloud-init would misread \(.mountPoint)"),
  need(.mountPoint | IN(system_paths[], $home) | not; "\(.mountPoint) is a system path")
),
(.provision[] |
  only(["mode", "script"]),
  need(.mode == "system"; "the stand-in runs only system scripts"),
  need(.script | startswith("#!"); "a script must start with #!")
),

# The stand-in does not imitate these defaults, so it insists that they are turned off.
need(.ssh == {loadDotSSHPubKeys: false, forwardAgent: false}; "the user's ssh keys would get in"),
need(.containerd == {system: false, user: false}; "containerd would be installed"),
need(.hostResolver.enabled == false; "the host would answer the guest's DNS"),
need(.propagateProxyEnv == false; "the host's proxy settings would get in"),
need(
  .portForwards == [{guestIP: "0.0.0.0", guestIPMustBeZero: false, proto: "any", ignore: true}];
  "the guest's ports would be forwarded"
)
