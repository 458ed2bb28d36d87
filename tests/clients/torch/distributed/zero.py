"""DeepSpeed's three stages of ZeRO follow one CPU process."""

import deepspeed
import torch

from tests.clients.torch.distributed import training


def train_at(stage):
    model = training.new_model()
    config = {
        "train_batch_size": training.BATCH,
        "gradient_clipping": 0,
        "zero_allow_untested_optimizer": True,
        "zero_optimization": {
            "stage": stage,
            "reduce_bucket_size": 8192,
            "allgather_bucket_size": 8192,
            "stage3_param_persistence_threshold": 0,
        },
    }
    engine, *_ = deepspeed.initialize(
        model=model, optimizer=training.new_optimizer(model), config=config
    )

    def step(x, y):
        loss = torch.nn.functional.mse_loss(engine(x), y)
        engine.backward(loss)
        engine.step()
        return loss.detach()

    return training.compare(training.on_shares(step))


def zero1():
    return train_at(1)


def zero2():
    return train_at(2)


def zero3():
    return train_at(3)


CASES = [zero1, zero2, zero3]
