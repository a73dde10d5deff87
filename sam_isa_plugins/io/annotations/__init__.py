"""The files of annotation tools, drawn as masks: COCO JSON, YOLO segmentation and LabelMe."""
