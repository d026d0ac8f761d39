def label_distantly(*a):
    raise NotImplementedError
