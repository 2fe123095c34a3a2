"""RecTools' side of the race. It trains until its validation HR@10 stops rising."""

import pandas as pd
import pytorch_lightning as lightning
import torch
from rectools.dataset import Dataset
from rectools.models import SASRecModel
from trial import K, main

PATIENCE, MOST_EPOCHS = 3, 60
NAMES = {"reader": "user_id", "article": "item_id"}


def fit(trial, settings):
    settings = dict(settings)
    epochs = settings.pop("epochs", MOST_EPOCHS)
    # As on our side: bfloat16 where the processor has it. It does not help a sampled softmax.
    mixed = torch.cpu._is_avx512_bf16_supported() and settings["loss"] == "softmax"

    def top_ten():
        lists = model.recommend(trial.targets["reader"], dataset, K, filter_viewed=True)
        return lists.rename(columns={new: old for old, new in NAMES.items()})

    class Check(lightning.Callback):
        def on_train_epoch_end(self, trainer, module):
            model.is_fitted = True
            trial.check(top_ten)
            module.train()
            best = max(trial.curve, key=lambda point: point["validation"])
            trainer.should_stop = len(trial.curve) - best["epoch"] >= PATIENCE

    def trainer():
        return lightning.Trainer(
            accelerator="cpu",
            max_epochs=epochs,
            precision="bf16-mixed" if mixed else "32-true",
            callbacks=[Check()],
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )

    lightning.seed_everything(settings.pop("seed", 0), verbose=False)
    model = SASRecModel(**settings, get_trainer_func=trainer, recommend_torch_device="cpu")
    order = pd.to_datetime(trial.train.index, unit="ms")  # real times can tie
    dataset = Dataset.construct(trial.train.rename(columns=NAMES).assign(datetime=order, weight=1))
    model.fit(dataset)


if __name__ == "__main__":
    main(fit, warm_up={"epochs": 1})
