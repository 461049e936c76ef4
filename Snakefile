import reidprep.workflow
import reidtrain.workflow
from reidtrain.workflow.config import TrainingConfig


configfile: "config/config.yaml"


settings = TrainingConfig.of_workflow(config)


include: reidprep.workflow.RULES
include: reidtrain.workflow.RULES
