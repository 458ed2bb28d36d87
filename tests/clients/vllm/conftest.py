import os

from tests.clients.vllm.settings import ENVIRONMENT

os.environ.update(ENVIRONMENT)
