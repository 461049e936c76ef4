import reidprep.workflow
import reidtrain.workflow


configfile: "config/config.yaml"


include: reidprep.workflow.RULES
include: reidtrain.workflow.RULES
