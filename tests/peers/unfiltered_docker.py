"""Harbor's Docker back end, for an engine that has no bridge and cannot pull the images of Harbor's filter.

Harbor decides each container's policy and applies it as usual. Only the side-car that would enforce it is replaced, by
one that has no network, notes each policy, and passes one loopback port to a socket while the policy allows that.
"""

import os
from pathlib import Path

from harbor.environments.docker.docker import DockerEnvironment


class UnfilteredDocker(DockerEnvironment):
    _DOCKER_COMPOSE_EGRESS_CONTROL_PATH = Path(os.environ["SIDE_CAR_COMPOSE"])

    @classmethod
    def _egress_control_kernel_support(cls) -> bool:
        return True

    async def _ensure_egress_control_sidecar_image_built(self) -> None:
        pass
