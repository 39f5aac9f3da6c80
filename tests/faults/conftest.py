from faults_support import bench  # noqa: F401
