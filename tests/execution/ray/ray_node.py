"""`ray start`, less the API server, which asks cloud metadata addresses where it runs."""

import ray._private.node
import ray.scripts.scripts

ray._private.node.Node.start_api_server = lambda *_, **__: None
ray.scripts.scripts.main()
